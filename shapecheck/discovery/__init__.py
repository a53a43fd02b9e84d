"""Someone's code behind one `Network` protocol."""
