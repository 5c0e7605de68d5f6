"""Sample data and accessors that several test modules use."""

NAMES = ["São Paulo", "New York", "Zürich", "Los Angeles"]


POINTS = [[-23.55, -46.633], [40.713, -74.006], [47.377, 8.54], [34.05, -118.243]]


def get_values(problem):
    return (problem.instance.metric.data if problem.points is None else problem.points).tolist()
