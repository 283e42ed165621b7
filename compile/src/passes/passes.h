// Each pass keeps what a program leaves in its arguments, results and externals, and the errors that it
// reports.
#pragma once

#include "program/memory_policy.h"
#include "program/program.h"

namespace tare {

/// The passes down to prepare_kernels(), in order, but for the ones that TARE_DISABLE names.
void simplify(Program& program, const MemoryPolicy& policy);

/// What evict() did.
struct Evicted {
  std::size_t recomputed_bytes = 0, offloaded_bytes = 0;
  double extra_time = 0;       ///< Roughly, as a share of the program's.
  std::size_t peak_bytes = 0;  ///< The most that is then alive at once.
  bool is_on_target = true;
};
/// The rest of them.
Evicted apply_policy(Program& program, const MemoryPolicy& policy);

/// Whether TARE_DISABLE, a list with commas, leaves this pass or "graphs" on.
bool is_enabled(std::string_view mechanism);

/// Drops instructions whose outputs nothing reads.
void remove_dead_code(Program& program);
/// Does small uploads of what the program never writes, such as lengths, first and once. Each would split a
/// graph.
void gather_uploads(Program& program);
// Each of these explains itself at the top of its file.
void mask_before_spreading(Program& program);
void narrow_logits(Program& program);
void chunk_logits(Program& program, bool small_chunks);
void find_losses_once(Program& program);
void cut_into_tiles(Program& program);
void skip_spreading(Program& program);
void recompute_cheap_values(Program& program);
void sum_products_in_place(Program& program);
void update_early(Program& program);
void check_early(Program& program);
void join_epilogues(Program& program);
/// Turns element-wise instructions that feed one another, and sums of their results, into one Fused op.
void fuse(Program& program);
/// Joins neighbouring calls of an op that batches, such as an optimizer's update of each parameter.
void batch_calls(Program& program);
/// On a GPU, copies arguments into the arena first. A graph freezes addresses, and theirs change.
void copy_arguments_to_slots(Program& program);
/// Gives each instruction its kernel, or in a dry run for a card only a bound on its workspace.
void prepare_kernels(Program& program);
void choose_kernel(Instruction& instruction, bool saves_workspace);

/// Gives each instruction the kernel with the least workspace.
void shrink_workspaces(Program& program);
/// Keeps the temporaries on `device` within `target` bytes, or as near as it can, by computing values again
/// or moving them to the host and back.
Evicted evict(Program& program, Device device, std::size_t target, const MemoryPolicy& policy);
/// Whether the kernel may write that output over that input, if nothing needs the input afterwards.
bool may_overwrite(const Program& program, const Instruction& instruction, int input, int output);
/// Lets an op write its output over an input that is not needed again.
void reuse_in_place(Program& program);
/// Undoes shrink_workspaces() wherever that does not raise the peak.
void restore_workspaces(Program& program);

}  // namespace tare
