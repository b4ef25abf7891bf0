"""The devices on the network, learned by listening."""
