"""shapecheck's pytest plugin."""
