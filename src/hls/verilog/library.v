// A queue of SLOTS tokens. Registers cut both valid and ready.
module TOP_buffer #(parameter WIDTH = 1, parameter SLOTS = 1) (
  input wire clock, input wire reset,
  input wire in_valid, output wire in_ready, input wire [WIDTH-1:0] in_data,
  output wire out_valid, input wire out_ready, output wire [WIDTH-1:0] out_data
);
  wire push = in_valid && in_ready, pop = out_valid && out_ready;
  generate if (SLOTS == 1) begin : one
    reg room;
    reg [WIDTH-1:0] data;
    assign {in_ready, out_valid, out_data} = {room, !room, data};
    always @(posedge clock) begin
      room <= reset || (room ? !push : pop);
      if (room) data <= in_data;
    end
  end else if (SLOTS == 2) begin : two
    reg some, room;
    reg [WIDTH-1:0] data, spare;
    assign {in_ready, out_valid, out_data} = {room, some, data};
    always @(posedge clock) begin
      some <= !reset && (push || !room || some && !pop);
      room <= reset || pop || room && !(some && push);
      if (!some || pop) data <= room ? in_data : spare;
      if (room) spare <= in_data;
    end
  end else begin : ring
    localparam BITS = $clog2(SLOTS);
    localparam [31:0] LAST = SLOTS - 1;
    reg some, room;
    reg [BITS-1:0] head, tail;
    reg [WIDTH-1:0] data [0:SLOTS-1];
    wire [BITS-1:0] next_head = head == LAST[BITS-1:0] ? {BITS{1'b0}} : head + 1'b1;
    wire [BITS-1:0] next_tail = tail == LAST[BITS-1:0] ? {BITS{1'b0}} : tail + 1'b1;
    assign {in_ready, out_valid, out_data} = {room, some, data[head]};
    always @(posedge clock) begin
      some <= !reset && (push || some && !(pop && next_head == tail));
      room <= reset || pop || room && !(push && next_tail == head);
      head <= reset ? {BITS{1'b0}} : pop ? next_head : head;
      tail <= reset ? {BITS{1'b0}} : push ? next_tail : tail;
      if (room) data[tail] <= in_data;
    end
  end endgenerate
endmodule

// The answers to one load. A read is made only if its answer has a slot, so no memory ever waits.
module TOP_answers #(parameter WIDTH = 1, parameter SLOTS = 1) (
  input wire clock, input wire reset,
  output wire has_room, input wire asked, input wire answered, input wire [WIDTH-1:0] answer,
  output wire out_valid, input wire out_ready, output wire [WIDTH-1:0] out_data
);
  localparam BITS = $clog2(SLOTS + 1);
  localparam [31:0] ALL = SLOTS;
  reg [BITS-1:0] owed;
  wire kept, unused_ready;
  wire pop = out_valid && out_ready;
  wire [WIDTH-1:0] oldest;
  TOP_buffer #(WIDTH, SLOTS) buffer (
    clock, reset, answered && (kept || !out_ready), unused_ready, answer, kept, out_ready, oldest
  );
  assign has_room = owed != ALL[BITS-1:0];
  assign out_valid = kept || answered;
  assign out_data = kept ? oldest : answer;
  always @(posedge clock)
    if (reset) owed <= {BITS{1'b0}};
    else if (asked != pop) owed <= asked ? owed + 1'b1 : owed - 1'b1;
endmodule

// Shares a read port among LOADS, the last one first, and tells whose each answer is.
module TOP_arbiter #(parameter LOADS = 2, parameter SLOTS = 2) (
  input wire clock, input wire reset,
  input wire [LOADS-1:0] asks, output wire [LOADS-1:0] chosen, output wire [LOADS-1:0] answered,
  output wire read_valid, input wire read_ready, input wire data_valid
);
  localparam BITS = $clog2(LOADS);
  reg waiting;
  reg [BITS-1:0] last, waiter;
  wire [BITS-1:0] owner;
  wire [BITS-1:0] choice = waiting ? waiter : last;
  wire has_room, unused_valid;
  integer load;
  always @* begin
    last = {BITS{1'b0}};
    for (load = 1; load < LOADS; load = load + 1) if (asks[load]) last = load[BITS-1:0];
  end
  TOP_buffer #(BITS, SLOTS) owners (
    clock, reset, read_valid && read_ready, has_room, choice, unused_valid, data_valid, owner
  );
  assign read_valid = has_room && |asks;
  assign chosen = read_valid ? {{LOADS-1{1'b0}}, 1'b1} << choice : {LOADS{1'b0}};
  assign answered = data_valid ? {{LOADS-1{1'b0}}, 1'b1} << owner : {LOADS{1'b0}};
  always @(posedge clock) {waiting, waiter} <= {!reset && read_valid && !read_ready, choice};
endmodule

// The addresses of the stores that are announced and not yet written, the latest in slot 0.
module TOP_stores #(parameter WIDTH = 1, parameter SLOTS = 1) (
  input wire clock, input wire reset,
  input wire in_valid, output wire in_ready, input wire [WIDTH-1:0] in_address,
  input wire pop, output reg [WIDTH-1:0] oldest,
  output reg [SLOTS-1:0] held, output reg [SLOTS*WIDTH-1:0] addresses
);
  wire push = in_valid && in_ready;
  wire [SLOTS:0] more = {held, 1'b1};
  wire [SLOTS-1:0] fewer = held >> 1;
  wire [SLOTS*WIDTH+WIDTH-1:0] shifted = {addresses, in_address};
  assign in_ready = !held[SLOTS-1];
  integer slot;
  always @* begin
    oldest = {WIDTH{1'b0}};
    for (slot = 0; slot < SLOTS; slot = slot + 1)
      oldest = oldest | {WIDTH{held[slot] && !fewer[slot]}} & addresses[slot*WIDTH +: WIDTH];
  end
  always @(posedge clock) begin
    if (reset) held <= {SLOTS{1'b0}};
    else if (push != pop) held <= push ? more[SLOTS-1:0] : fewer;
    if (push) addresses <= shifted[SLOTS*WIDTH-1:0];
  end
endmodule

// Which queued stores have the low BITS of this address, not counting the IGNORED latest.
module TOP_collision #(
  parameter WIDTH = 1, parameter SLOTS = 1, parameter BITS = 1, parameter IGNORED = 0
) (
  input wire [SLOTS-1:0] held, input wire [SLOTS*WIDTH-1:0] addresses,
  input wire [WIDTH-1:0] address, output wire [SLOTS-1:0] collisions
);
  // A store that is turned off may have an unknown address. `if` takes that for the same, which is safe.
  function may_be_same(input [BITS-1:0] stored, input [BITS-1:0] asked);
    if (stored != asked) may_be_same = 1'b0;
    else may_be_same = 1'b1;
  endfunction
  wire [SLOTS-1:0] same;
  genvar slot;
  generate for (slot = 0; slot < SLOTS; slot = slot + 1) begin : compare
    assign same[slot] = may_be_same(addresses[slot*WIDTH +: BITS], address[BITS-1:0]);
  end endgenerate
  assign collisions = (held & same) >> IGNORED;
endmodule

// The last SLOTS words that a queue's stores wrote, the latest in slot 0, and counts of both its ends.
module TOP_history #(parameter BYTES = 1, parameter SLOTS = 1, parameter BITS = 1) (
  input wire clock, input wire reset,
  input wire push, input wire pop, input wire [8*BYTES-1:0] word, input wire [BYTES-1:0] mask,
  output reg [BITS-1:0] announced, output reg [BITS-1:0] committed,
  output reg [SLOTS*9*BYTES-1:0] history
);
  wire [(SLOTS+1)*9*BYTES-1:0] shifted = {history, mask, word};
  always @(posedge clock) begin
    if (pop) history <= shifted[SLOTS*9*BYTES-1:0];
    if (reset || push) announced <= reset ? {BITS{1'b0}} : announced + 1'b1;
    if (reset || pop) committed <= reset ? {BITS{1'b0}} : committed + 1'b1;
  end
endmodule

// Notes which queued stores a read collides with. Its answer then waits until all stores before it
// are written, and takes each byte from the latest of those that wrote it.
module TOP_forward #(
  parameter BYTES = 1, parameter SLOTS = 1, parameter BITS = 1, parameter IGNORED = 0, parameter READS = 1
) (
  input wire clock, input wire reset,
  input wire asked, input wire [SLOTS-1:0] collisions,
  input wire [BITS-1:0] announced, input wire [BITS-1:0] committed,
  input wire [SLOTS*9*BYTES-1:0] history,
  input wire in_valid, output wire in_ready, input wire [8*BYTES-1:0] in_data,
  output wire out_valid, input wire out_ready, output reg [8*BYTES-1:0] out_data
);
  localparam [31:0] SKIPPED = IGNORED;
  wire [SLOTS-1:0] hits;
  wire [BITS-1:0] turn;
  wire unused_ready, unused_valid;
  TOP_buffer #(BITS + SLOTS, READS) notes (
    clock, reset, asked, unused_ready, {announced - SKIPPED[BITS-1:0], collisions},
    unused_valid, in_ready, {turn, hits}
  );
  assign out_valid = in_valid && (~|hits || turn == committed);
  assign in_ready = out_valid && out_ready;
  reg found, wrote;
  reg [7:0] latest;
  integer lane, slot;
  always @* for (lane = 0; lane < BYTES; lane = lane + 1) begin
    {found, latest} = 9'd0;
    for (slot = 0; slot < SLOTS; slot = slot + 1) begin
      wrote = hits[slot] && history[slot*9*BYTES + 8*BYTES + lane];
      latest = latest | {8{wrote && !found}} & history[slot*9*BYTES + 8*lane +: 8];
      found = found || wrote;
    end
    out_data[8*lane +: 8] = found ? latest : in_data[8*lane +: 8];
  end
endmodule
