"""The paper's five models, as printed."""
