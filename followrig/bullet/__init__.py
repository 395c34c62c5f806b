"""The BulletWorld: bodies, shapes, queries, contacts, sweeps and bulk transfer."""
