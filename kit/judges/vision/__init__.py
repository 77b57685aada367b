"""What the keyless methods share: aligning a clip with its picture, following pieces, and reading a board."""
