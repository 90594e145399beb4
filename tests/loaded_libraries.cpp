#include "core/sanitizers.h"

#ifdef RUSHLIGHT_ADDRESS_SANITIZER
/// Keeps the libraries that drivers open. Once one is closed, what its globals held looks leaked.
extern "C" [[gnu::visibility("default")]] int dlclose(void* /*library*/) { return 0; }
#endif
