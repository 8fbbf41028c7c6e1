"""An assignment's stored records, their serialisation and the state derived from them."""
