"""The commands that set a lab's project up and check it: init, doctor and judge. None of them is a flow."""
