"""Integer unmixing: the counts of parts whose sum best explains an observed histogram."""
