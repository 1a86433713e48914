"""Small clusters that are each refused for one risk. Each module lists its own in `WORLDS`."""
