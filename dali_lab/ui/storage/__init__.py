"""Where an editor's graph is saved, and the drafts of what is not saved yet."""
