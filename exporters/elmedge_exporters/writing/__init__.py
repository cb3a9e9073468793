"""What every stage writes with: the text, tables and templates of C, and the builder of ONNX graphs."""
