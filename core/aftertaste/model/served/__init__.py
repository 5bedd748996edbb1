"""The default model as a request runs it. Nothing here imports training."""
