// The AXI4-Lite slave, and the registers that every circuit has. `value` is any other that is read.
module TOP_control #(parameter BITS = 4) (
  input wire clock, input wire reset, output wire irq, output wire idle,
  output reg start_valid, input wire start_ready, input wire done_valid, output wire done_ready,
  input wire [31:0] error, input wire is_quiet, input wire has_failed,
  output wire writes, input wire [31:0] value,
  input wire awvalid, output reg awready, input wire [BITS-1:0] awaddr,
  input wire wvalid, output wire wready, input wire [31:0] wdata, input wire [3:0] wstrb,
  output reg bvalid, input wire bready, output reg [1:0] bresp,
  input wire arvalid, output wire arready, input wire [BITS-1:0] araddr,
  output reg rvalid, input wire rready, output reg [31:0] rdata, output wire [1:0] rresp
);
  localparam [BITS-3:0] CONTROL = 0, STATUS = 1, INTERRUPT = 2, ERROR = 3;
  localparam [1:0] OKAY = 0, SLVERR = 2;
  reg busy, done, bus_error, may_interrupt;
  reg [31:0] line;
  wire [BITS-3:0] written = awaddr[BITS-1:2];
  wire sets = awready && wstrb[0];
  // A call keeps its arguments.
  wire is_refused = busy && written != STATUS && written != INTERRUPT;
  wire starts = sets && written == CONTROL && wdata[0] && !busy;
  wire ends = done_valid && done_ready;
  assign {wready, arready, rresp} = {awready, !rvalid, OKAY};
  assign {writes, done_ready} = {awready && !busy, is_quiet};
  assign {irq, idle} = {done && may_interrupt, start_ready && !busy};
  always @(posedge clock) begin
    awready <= awvalid && wvalid && !awready && !bvalid;
    bvalid <= awready || bvalid && !bready;
    if (awready) bresp <= is_refused ? SLVERR : OKAY;
    rvalid <= rvalid ? !rready : arvalid;
    if (!rvalid) case (araddr[BITS-1:2])
      STATUS: rdata <= {28'd0, |line, bus_error, done, busy};
      INTERRUPT: rdata <= {31'd0, may_interrupt};
      ERROR: rdata <= line;
      default: rdata <= value;
    endcase
    start_valid <= starts || start_valid && !start_ready;
    busy <= starts || busy && !ends;
    done <= ends || done && !starts && !(sets && written == STATUS && wdata[1]);
    bus_error <= has_failed || bus_error && !starts;
    if (starts || ends) line <= starts ? 32'd0 : error;
    if (sets && written == INTERRUPT) may_interrupt <= wdata[0];
    if (reset) {awready, bvalid, rvalid, start_valid, busy, done, bus_error, may_interrupt, line} <= 40'd0;
  end
endmodule

// Gathers requests for neighbouring words into bursts, which stay within a line of 16 words and a
// page of 4 kB. Behind a base that is not a multiple of the word, a word takes several beats, each as
// wide as the base is aligned. `piece` is where in the word the beat at hand starts.
module TOP_bursts #(parameter BYTES = 4, parameter IS_SIGNED = 1) (
  input wire clock, input wire reset, input wire [63:0] base,
  input wire in_valid, output wire in_ready, input wire [31:0] index,
  input wire may_step, input wire may_open, input wire may_close,
  output wire steps, output wire opens, output wire closes, output reg is_open,
  output wire [6:0] span, output reg [6:0] piece, output wire [6:0] lane,
  output reg [6:0] first_lane, output reg [3:0] length,
  output reg out_valid, input wire out_ready, output reg [63:0] address, output wire [7:0] out_length,
  output reg [2:0] size
);
  localparam [31:0] SHIFT = $clog2(BYTES), LAST = BYTES - 1;
  reg [35:0] first;
  reg [31:0] next;
  reg [3:0] sent_length;
  reg [2:0] waited;
  reg may_grow;
  wire [35:0] words = {{4{index[31]}}, index} << SHIFT;
  wire [35:0] offset = {IS_SIGNED ? words[35:32] : 4'd0, words[31:7], words[6:0] | piece};
  wire [11:0] in_page = base[11:0] + offset[11:0];
  wire ends_word = (piece | span) == LAST[6:0];
  wire ends_page = &(in_page | {5'd0, span});
  wire follows = is_open && may_grow && index == next;
  // The bytes in a beat, less one.
  assign {span, lane} = {~base[6:0] & base[6:0] - 7'd1 & LAST[6:0], in_page[6:0]};
  integer i;
  always @* begin
    size = 3'd0;
    for (i = 0; i < 7; i = i + 1) if (span[i]) size = i[2:0] + 3'd1;
  end
  assign closes = is_open && may_close && (!out_valid || out_ready) && (!follows && in_valid || !may_grow || waited[2]);
  assign opens = in_valid && may_step && may_open && !follows && (!is_open || closes);
  assign steps = opens || in_valid && may_step && follows && !closes;
  assign in_ready = steps && ends_word;
  assign out_length = {4'd0, sent_length};
  always @(posedge clock) begin
    is_open <= !reset && (opens || is_open && !closes);
    out_valid <= !reset && (closes || out_valid && !out_ready);
    waited <= steps ? 3'd0 : waited + {2'd0, !waited[2]};
    if (reset || steps) piece <= reset || ends_word ? 7'd0 : (piece | span) + 7'd1 & LAST[6:0];
    if (opens) {first, first_lane} <= {offset, lane};
    if (steps) begin
      length <= opens ? 4'd0 : length + 4'd1;
      next <= index + {31'd0, ends_word};
      may_grow <= !ends_page && !(ends_word && &index[3:0]) && (opens || length != 4'd14);
    end
    if (closes) {address, sent_length} <= {base + {{28{first[35]}}, first}, length};
  end
endmodule

// Fills all LANES with copies of the `span` + 1 bytes that start at byte `at`, a multiple of that.
module TOP_spread #(parameter LANES = 4) (
  input wire [8*LANES-1:0] data, input wire [6:0] at, input wire [6:0] span, output reg [8*LANES-1:0] copies
);
  integer level;
  reg [8*LANES-1:0] low;
  always @* begin
    copies = data;
    for (level = $clog2(LANES) - 1; level >= 0; level = level - 1) begin
      low = ~({8*LANES{1'b1}} << (8 << level));
      if (at[level]) copies = copies & ~low | copies >> (8 << level) & low;
    end
    for (level = 0; level < $clog2(LANES); level = level + 1) begin
      low = ~({8*LANES{1'b1}} << (8 << level));
      if (!span[level]) copies = copies & ~(low << (8 << level)) | (copies & low) << (8 << level);
    end
  end
endmodule

// The lines that the bursts under way touch, by their low bits: a false alarm only costs time.
module TOP_lines (
  input wire clock, input wire reset,
  input wire adds, input wire [15:0] own, output wire has_room, input wire removes,
  input wire [15:0] other, output wire holds_other
);
  reg [8*16-1:0] lines;
  reg [8*5-1:0] counts;
  reg [7:0] used, same, asked;
  reg [2:0] slot;
  wire [2:0] oldest;
  wire may_queue, unused_valid;
  integer i, k;
  always @* begin
    for (i = 0; i < 8; i = i + 1) begin
      used[i] = |counts[5*i +: 5];
      same[i] = used[i] && lines[16*i +: 16] == own && !counts[5*i + 4];
      asked[i] = used[i] && lines[16*i +: 16] == other;
    end
    slot = 3'd0;
    for (i = 0; i < 8; i = i + 1) if (|same ? same[i] : !used[i]) slot = i[2:0];
  end
  TOP_buffer #(3, 64) order (clock, reset, adds, may_queue, slot, unused_valid, removes, oldest);
  assign {has_room, holds_other} = {may_queue && (|same || !(&used)), |asked};
  always @(posedge clock) for (k = 0; k < 8; k = k + 1) begin
    if (!used[k]) lines[16*k +: 16] <= own;
    counts[5*k +: 5] <= reset ? 5'd0
      : counts[5*k +: 5] + {4'd0, adds && slot == k[2:0]} - {4'd0, removes && oldest == k[2:0]};
  end
endmodule

// An AXI4 master for one memory. If it IS_ORDERED, a read waits for the writes of its line that are
// not yet acknowledged, and a write for the reads that are not yet answered. In `is_busy` and
// `must_wait`, bit 0 is for reads and bit 1 for writes.
module TOP_master #(
  parameter BYTES = 4, parameter LANES = 4, parameter IS_SIGNED = 1, parameter IS_ORDERED = 1
) (
  input wire clock, input wire reset, input wire [63:0] base, output wire is_quiet, output wire has_failed,
  output wire [1:0] is_busy, input wire [1:0] must_wait,
  input wire read_valid, output wire read_ready, input wire [31:0] read_address,
  output reg answer_valid, output reg [8*BYTES-1:0] answer_data,
  input wire write_valid, output wire write_ready, input wire [31:0] write_address,
  input wire [8*BYTES-1:0] write_data, input wire [BYTES-1:0] write_mask,
  output wire arvalid, input wire arready, output wire arid, output wire [63:0] araddr, output wire [7:0] arlen,
  output wire [2:0] arsize, output wire [1:0] arburst, output wire [3:0] arcache, output wire [2:0] arprot,
  output wire awvalid, input wire awready, output wire awid, output wire [63:0] awaddr, output wire [7:0] awlen,
  output wire [2:0] awsize, output wire [1:0] awburst, output wire [3:0] awcache, output wire [2:0] awprot,
  input wire rvalid, output wire rready, input wire rid, input wire [8*LANES-1:0] rdata, input wire [1:0] rresp,
  input wire rlast,
  output wire wvalid, input wire wready, output wire [8*LANES-1:0] wdata, output wire [LANES-1:0] wstrb,
  output wire wlast,
  input wire bvalid, output wire bready, input wire bid, input wire [1:0] bresp
);
  localparam [31:0] LAST = BYTES - 1, LAST_LANE = LANES - 1;
  localparam LANE_BITS = $clog2(LANES);
  // Incrementing bursts, of normal memory that may be buffered.
  assign {arid, arburst, arcache, arprot, rready} = {1'b0, 2'd1, 4'd3, 3'd0, 1'b1};
  assign {awid, awburst, awcache, awprot, bready} = {1'b0, 2'd1, 4'd3, 3'd0, 1'b1};
  assign has_failed = rvalid && rresp[1] || bvalid && bresp[1];

  wire read_opens, read_closes, write_opens, write_closes, write_steps, is_writing;
  wire may_read, may_write, read_has_room, write_has_room, is_being_read, is_being_written;
  wire [6:0] span, asked_lane, piece, write_lane;
  wire [LANE_BITS-1:0] burst_lane;
  wire [3:0] closed_length, burst_length;
  wire [34:0] unused;
  generate if (IS_ORDERED) begin : order
    TOP_lines reads (clock, reset, read_opens, read_address[19:4], read_has_room, rvalid && rlast, write_address[19:4], is_being_read);
    TOP_lines writes (clock, reset, write_opens, write_address[19:4], write_has_room, bvalid, read_address[19:4], is_being_written);
  end else begin : no_order
    assign {read_has_room, write_has_room, is_being_read, is_being_written} = 4'b1100;
  end endgenerate

  TOP_bursts #(BYTES, IS_SIGNED) reading (
    clock, reset, base, read_valid, read_ready, read_address, !is_being_written && !must_wait[0], read_has_room, may_read,
    unused[0], read_opens, read_closes, unused[1], span, unused[8:2], unused[15:9], asked_lane, unused[19:16],
    arvalid, arready, araddr, arlen, arsize
  );
  TOP_buffer #(LANE_BITS, 64) read_lanes (
    clock, reset, read_closes, may_read, asked_lane[LANE_BITS-1:0], unused[20], rvalid && rlast, burst_lane
  );
  reg is_first;
  reg [6:0] next_lane, gathered;
  wire [LANE_BITS+6:0] opening = {7'd0, burst_lane};
  wire [6:0] lane = (is_first ? opening[6:0] : next_lane) & LAST_LANE[6:0];
  wire [8*LANES-1:0] given;
  TOP_spread #(LANES) taking (rdata, lane, span, given);
  wire is_whole = (gathered | span) == LAST[6:0];
  genvar at;
  always @(posedge clock) begin
    answer_valid <= !reset && rvalid && is_whole;
    if (rvalid) begin
      {is_first, next_lane} <= {rlast, (lane | span) + 7'd1};
      gathered <= (gathered | span) + 7'd1 & LAST[6:0];
    end
    if (reset) {is_first, gathered} <= {1'b1, 7'd0};
  end
  generate for (at = 0; at < BYTES; at = at + 1) begin : gather
    localparam [31:0] AT = at;
    always @(posedge clock) if (rvalid && (AT[6:0] & ~span) == gathered) answer_data[8*at +: 8] <= given[8*at +: 8];
  end endgenerate

  wire has_beat, has_burst, may_send;
  reg [6:0] owed, asked;
  reg [3:0] beat;
  wire [BYTES-1:0] marks = write_mask >> piece & ~({BYTES{1'b1}} << 1 << span);
  wire [LANES+BYTES-1:0] strobes = {{LANES{1'b0}}, marks} << (write_lane & LAST_LANE[6:0]);
  wire [8*LANES-1:0] copies;
  TOP_spread #(LANES) giving ({LANES/BYTES{write_data}}, piece, span, copies);
  TOP_bursts #(BYTES, IS_SIGNED) writing (
    clock, reset, base, write_valid, write_ready, write_address, may_write && !is_being_read && !must_wait[1], write_has_room,
    may_send && !owed[6], write_steps, write_opens, write_closes, is_writing, unused[27:21], piece, write_lane,
    unused[34:28], closed_length, awvalid, awready, awaddr, awlen, awsize
  );
  TOP_buffer #(9*LANES, 32) beats (
    clock, reset, write_steps, may_write, {strobes[LANES-1:0], copies}, has_beat, wvalid && wready, {wstrb, wdata}
  );
  TOP_buffer #(4, 4) lengths (clock, reset, write_closes, may_send, closed_length, has_burst, wvalid && wready && wlast, burst_length);
  assign {wvalid, wlast} = {has_beat && has_burst, beat == burst_length};
  assign is_busy = {is_writing || owed != 7'd0, asked != 7'd0};
  assign is_quiet = !write_valid && !is_busy[1];
  always @(posedge clock) begin
    if (reset || wvalid && wready) beat <= reset || wlast ? 4'd0 : beat + 4'd1;
    owed <= reset ? 7'd0 : owed + {6'd0, write_closes} - {6'd0, bvalid};
    asked <= reset ? 7'd0 : asked + {6'd0, read_opens} - {6'd0, rvalid && rlast};
  end
endmodule
