"""The fixed step, bodies, followers, tethers and queries: the owner of every Bullet call."""
