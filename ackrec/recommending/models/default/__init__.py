"""The default model: ACKRec made inductive, and aware of order and syllabus."""
