"""`worldeval bench`: speed on this hardware, beside stock diffusers and plain PEFT. docs/gpu.md gives the method."""
