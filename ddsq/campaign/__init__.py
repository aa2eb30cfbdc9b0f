"""Campaign files, and the tests that they stand for. Nothing here touches the network or the store."""
