"""The ratings that the service uses: building, storing and loading them."""
