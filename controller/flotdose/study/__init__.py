"""Whether a plant's doses can be predicted: the paper's study, and a stricter one."""
