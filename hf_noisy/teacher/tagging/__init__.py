"""The models behind the teacher of tags."""
