#pragma once

namespace sprat {

/// True once the main thread has called exit(), before any static object is destroyed. An app's static may
/// hold a program, but a driver's own statics may be gone by the time that goes, so it must be left alone.
bool process_is_exiting();

}  // namespace sprat
