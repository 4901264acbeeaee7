"""`worldeval bench`: speed on this hardware, beside stock diffusers and plain PEFT. docs/speed.md gives the method."""
