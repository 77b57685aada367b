"""What people say about clips: labels, tags, and the sample to label."""
