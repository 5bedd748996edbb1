"""The paper's section 5: what the levels say about a community. Arrays in, findings out."""
