"""The contacts of one convex shape with the faces near it. It knows nothing of Bullet."""
