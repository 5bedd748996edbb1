"""The paper's section 4: its five models and the served one, under its protocol."""
