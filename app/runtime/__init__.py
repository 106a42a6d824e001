"""The object graph of a serving process, leader election and task supervision."""
