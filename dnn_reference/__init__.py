"""An L-layer network in NumPy."""
