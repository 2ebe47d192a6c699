// Keeps LeakSanitizer from reporting what lavapipe and the validation layer never free. A Vulkan object
// that we fail to destroy is still found: the layer reports it when the device is closed.
#pragma GCC visibility push(default)
extern "C" {

const char* __lsan_default_suppressions() {
  return "leak:libvulkan_lvp.so\nleak:libVkLayer_khronos_validation.so\n";
}

// A library that was unloaded has no name left to match, and its statics no longer hold their memory.
int dlclose(void* /*library*/) noexcept { return 0; }
}
#pragma GCC visibility pop
