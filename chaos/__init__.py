"""`make chaos`: the real processes, an unkind provider, random kills, and a model that checks."""
