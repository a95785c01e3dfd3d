"""What crosses the network: the messages, and how channels carry them."""
