"""Parameters, metrics and what is built from them. Nothing here touches the network or the store."""
