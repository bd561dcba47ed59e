"""Each supported op against eager TensorFlow, on randomly drawn operands and attributes."""
