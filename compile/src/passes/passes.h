// The compiler's passes. Every pass preserves the values that a program leaves in its arguments, results and
// externals (up to the order of sums), and the errors that it reports. See docs/contributing/compiler.md.
#pragma once

#include "program/memory_policy.h"
#include "program/program.h"

namespace tare {

/// Runs the passes from `dead_code` to `slots`, except those named in TARE_DISABLE, then prepares the
/// kernels.
void simplify(Program& program, const MemoryPolicy& policy);

/// What evict() did.
struct Evicted {
  std::size_t recomputed_bytes = 0, offloaded_bytes = 0;
  double extra_time = 0;       ///< An estimate, as a fraction of the program's time.
  std::size_t peak_bytes = 0;  ///< The peak of the live bytes afterwards.
  bool is_on_target = true;
};
/// Runs the passes that follow simplify(): smaller workspaces and eviction if the policy asks for them, and
/// `in_place`.
Evicted apply_policy(Program& program, const MemoryPolicy& policy);

/// Returns false if the comma-separated list in TARE_DISABLE names `mechanism`, which is a pass or "graphs".
bool is_enabled(std::string_view mechanism);

/// Drops instructions whose outputs nothing reads.
void remove_dead_code(Program& program);
/// Moves small uploads of read-only host tensors, such as sequence lengths, to the start of the program and
/// removes duplicates. An upload in the middle would split the CUDA graph.
void gather_uploads(Program& program);
// Each of these passes is explained at the top of its source file.
void move_relu_past_pooling(Program& program);
void narrow_logits(Program& program);
void chunk_logits(Program& program, bool small_chunks);
void merge_loss_and_gradient(Program& program);
void cut_into_tiles(Program& program);
void use_pooled_gradients(Program& program);
void recompute_cheap_values(Program& program);
void sum_products_in_place(Program& program);
void update_early(Program& program);
void check_early(Program& program);
void join_epilogues(Program& program);
/// Turns element-wise instructions that feed one another, and sums of their results, into one Fused op.
void fuse(Program& program);
/// Merges consecutive calls of an op that supports batching, such as the update of each parameter.
void batch_calls(Program& program);
/// On a GPU, copies the arguments into the arena first, because a CUDA graph needs fixed addresses.
void copy_arguments_to_slots(Program& program);
/// Prepares the kernel of each instruction. A dry run for an absent GPU computes only a bound on the
/// workspace.
void prepare_kernels(Program& program);
void choose_kernel(Instruction& instruction, bool saves_workspace);

/// Gives each instruction the kernel with the least workspace.
void shrink_workspaces(Program& program);
/// Keeps the temporaries on `device` within `target` bytes, or as close as possible, by recomputing values or
/// offloading them to the host.
Evicted evict(Program& program, Device device, std::size_t target, const MemoryPolicy& policy);
/// Returns whether the kernel may write `output` over `input`, provided that the input is not needed later.
bool may_overwrite(const Program& program, const Instruction& instruction, int input, int output);
/// Lets an op write its output over an input that is not needed again.
void reuse_in_place(Program& program);
/// Undoes shrink_workspaces() wherever that does not raise the peak.
void restore_workspaces(Program& program);

}  // namespace tare
