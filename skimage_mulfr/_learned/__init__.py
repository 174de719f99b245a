"""The learned score. Its modules need PyTorch, and are imported only when it is asked for."""
