"""The two text encoders that `sprat demo` can rank sentences with."""
