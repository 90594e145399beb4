#pragma once

#include <string>
#include <vector>

namespace rushlight {

/// Where pip may have put packages: the folders that a binding has named, the one that holds our
/// own package, and those of the active virtual or conda environment.
std::vector<std::string> package_folders();

}  // namespace rushlight
