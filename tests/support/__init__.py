"""What the black-box tests share. Start at rig.py."""
