// Proves of a binary all that the runtime takes on trust from the compiler. Private to this layer.
#pragma once

#include <span>

#include "base/bytes.h"
#include "format/structure.h"

namespace sprat::format {

/// All but the calls of parts. Throws damaged_binary.
void validate(const Structure& structure);

/// Checks each call of a validated method against its part, and leaves in PartCall::conditions what only a
/// run can tell. Throws damaged_binary.
void link_calls(runtime::Routine& body, std::span<const backend::PartInterface* const> parts);

/// Calls `work`, and makes a whole message of the bare cause of any damage that it finds.
template <class Work>
decltype(auto) reporting_damage(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::damaged_binary) throw;
    fail_damaged("the binary is damaged: ", error.what(), "; copy or compile it again");
  }
}

}  // namespace sprat::format
