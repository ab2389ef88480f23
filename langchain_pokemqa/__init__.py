"""Multi-hop question answering under knowledge edits."""
