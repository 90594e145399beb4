// The layer that holds the modules and optimisers of C++.
