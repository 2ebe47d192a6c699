#pragma once

#include <sprat/sprat.h>

#include <memory>
#include <string_view>

#include "base/thread_pool.h"
#include "c_api/info.h"
#include "runtime/program.h"

/// A program, with the threads that its sessions share.
struct sprat_program {
  static constexpr std::string_view kKind = "program";
  explicit sprat_program(std::shared_ptr<const sprat::runtime::Program> made);

  std::shared_ptr<const sprat::runtime::Program> program;
  sprat::ThreadPool pool;
  sprat::c_api::Info info;
};
