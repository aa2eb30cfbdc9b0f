"""Configurations, campaign files and sampling. Nothing here touches the network or the store."""
