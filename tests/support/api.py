"""Requests to the JSON API."""


def get_json(client, path, expected_status=200, **query):
    response = client.get(f"/api/v1/{path}", params=query or None)
    assert response.status_code == expected_status, response.text
    return response.json()
