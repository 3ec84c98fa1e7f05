"""What backends share about scikit-learn's conventions. It registers nothing itself."""
