"""Any assignment: an instructor's annotated solution becomes one check for each function.

The solution runs in a process of its own. Only `attempt` and `calls` run beside a submission:
inputs go in, plain data comes out, and `judge` compares it outside.
"""
