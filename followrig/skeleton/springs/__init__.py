"""Spring bones: tails, hair and capes that follow their animation with lag and overshoot."""
