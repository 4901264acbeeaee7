"""A project's Git history."""

import subprocess


def git(root, *arguments):
    subprocess.run(["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments], cwd=root, check=True)


def commit(root, tag, path="."):
    git(root, "add", path)
    git(root, "commit", "-qm", tag)
    git(root, "tag", tag)
