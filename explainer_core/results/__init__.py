"""The Explanation protocol, and how explanations are stored."""
