// Replays the calls in calls.hex, and prints a line that starts with @ for each thing that happens.
module TOP_bench (`ifdef VERILATOR input wire clock `endif);
`ifndef VERILATOR
  reg clock = 0;
  always #1 clock = !clock;
`endif
  localparam RING = 2048;
/*SETTINGS*/
  // All outside objects side by side. A cell is whether the host must write it, whether it is in
  // an object, the byte, the byte wanted and which bits matter.
  reg [25:0] cells [0:BYTES+7];
  // Whether each byte was written, and a second and the first memory that touched it, counted from
  // 1.
  reg [32:0] marks [0:BYTES+7];
  reg signed [63:0] first [0:MEMORIES], base [0:MEMORIES], beyond [0:MEMORIES];
  reg [63:0] answers [0:MEMORIES*RING], due [0:MEMORIES*RING];
  integer heads [0:MEMORIES], tails [0:MEMORIES];
  reg [63:0] now = 0, cycles, limit, word;
  reg [31:0] random = SEED, length, idle;
  reg [1023:0] number;
  reg [7:0] lanes;
  reg failed = 0, go;
  // Around a call, the variables on the chip are written and read through their host ports.
  localparam LOADING = 0, PUTTING = 1, RUNNING = 2, GETTING = 3;
  integer phase = LOADING, turn, served, place;
  // Unless it is public, one simulator takes the handle for a variable that is never read.
  integer file /*verilator public*/;
  integer count, m, i;

  task fail; begin
    failed = 1;
    $finish;
  end endtask

  // Whether a port goes on in this cycle.
  task roll; begin
    random = random ^ random << 13;
    random = random ^ random >> 17;
    random = random ^ random << 5;
    go = !STALLS || random[9:8] != 0 && (now[7:5] != 5 || random[12]);
  end endtask

  function holds(input integer memory, input signed [63:0] at);
    holds = at >= first[memory] && at < beyond[memory] && cells[at][24];
  endfunction

  task touch(input integer memory, input signed [63:0] at, input writes);
    reg [15:0] other;
  begin
    if (marks[at][15:0] == 0) marks[at][15:0] = memory + 1;
    else if (marks[at][15:0] != memory + 1) marks[at][31:16] = memory + 1;
    marks[at][32] = marks[at][32] || writes;
    other = marks[at][15:0] == memory + 1 ? marks[at][31:16] : marks[at][15:0];
    if (other != 0 && marks[at][32] && !failed) begin
      $display("@overlap %0d %0d %0d", memory, other - 1, at);
      fail;
    end
  end endtask

  // A word may reach past the ends of its object.
  task read(input integer memory, input integer size, input signed [31:0] address);
    reg signed [63:0] at;
  begin
    at = base[memory] + address * size;
    {word, lanes} = 0;
    for (i = 0; i < size; i = i + 1) if (holds(memory, at + i)) begin
      {lanes[i], word[8*i +: 8]} = {1'b1, cells[at + i][23:16]};
      touch(memory, at + i, 0);
    end
    if (lanes == 0) begin
      $display("@read %0d %0d", memory, address);
      fail;
    end
    answers[memory*RING + tails[memory] % RING] = word;
    due[memory*RING + tails[memory] % RING] = now + LATENCY - 1;
    tails[memory] = tails[memory] + 1;
  end endtask

  task write(input integer memory, input integer size, input signed [31:0] address, input [63:0] data, input [7:0] mask);
    reg signed [63:0] at;
  begin
    at = base[memory] + address * size;
    for (i = 0; i < size; i = i + 1) if (mask[i]) begin
      if (!holds(memory, at + i)) begin
        $display("@write %0d %0d", memory, address);
        fail;
      end else begin
        cells[at + i][23:16] = data[8*i +: 8];
        touch(memory, at + i, 1);
      end
    end
  end endtask

  // Sets `go` if the memory answers in the next cycle, and `word` to what it gives.
  task answer(input integer memory); begin
    roll;
    go = go && heads[memory] != tails[memory] && due[memory*RING + heads[memory] % RING] <= now;
    word = go ? answers[memory*RING + heads[memory] % RING] : 64'bx;
    if (go) heads[memory] = heads[memory] + 1;
  end endtask

  task enter(input integer next); begin
    phase = next;
    turn = 0;
    place = -1;
  end endtask

  // Moves on to the word `place` of a host port, and sets the `lanes` of `word` to write there.
  // What the port gives is the word that was asked for two cycles ago.
  task serve(input integer memory, input integer size, input [63:0] given);
    reg signed [63:0] at;
  begin
    place = place + 1;
    at = base[memory] + (phase == PUTTING ? place : place - 2) * size;
    for (i = 0; i < size; i = i + 1) if (holds(memory, at + i)) begin
      if (phase == PUTTING) {lanes[i], word[8*i +: 8]} = {cells[at + i][25], cells[at + i][23:16]};
      else cells[at + i][23:16] = given[8*i +: 8];
    end
    if (at >= beyond[memory]) begin
      turn = turn + 1;
      place = -1;
    end
  end endtask

  task load_call; begin
    count = $fscanf(file, "%h %h", length, limit);
    if (count != 2) begin $display("@end"); fail; end
    else begin
      for (m = 0; m < MEMORIES; m = m + 1) begin
        count = $fscanf(file, "%h", word); first[m] = word;
        count = $fscanf(file, "%h", word); base[m] = word;
        count = $fscanf(file, "%h", word); beyond[m] = word;
      end
      for (i = 0; i < length; i = i + 1) begin
        count = $fscanf(file, "%h", word);
        cells[i] = word[25:0];
        marks[i] = 0;
      end
/*ARGUMENTS*/
      {cycles, idle} = 0;
      enter(PUTTING);
    end
  end endtask

  task compare; begin
    for (i = 0; i < length && !failed; i = i + 1)
      if (((cells[i][23:16] ^ cells[i][15:8]) & cells[i][7:0]) !== 0) begin
        $write("@differs %0d", i);
        for (m = i - i % 8; m < i - i % 8 + 8; m = m + 1) $write(" %0d %0d", cells[m][23:16], cells[m][15:8]);
        $display;
        fail;
      end
  end endtask

  initial begin
    file = $fopen("calls.hex", "r");
    for (m = 0; m < MEMORIES; m = m + 1) {heads[m], tails[m]} = 0;
    {reset, start_valid, done_ready} = 3'b100;
`ifdef WAVES
    $dumpfile("waves.vcd");
    $dumpvars(0, circuit);
`endif
  end

  always @(posedge clock) if (!failed) begin
    now = now + 1;
    reset <= now < 2;
    if (!reset) begin
/*UNKNOWNS*/
    end
/*PORTS*/
    served = (phase == PUTTING || phase == GETTING) && start_ready ? turn : -1;
/*HOSTS*/
    if (phase == RUNNING && !failed) begin
      if (start_valid && start_ready) start_valid <= 0;
      if (!start_valid) cycles = cycles + 1;
      idle = idle + 1;
      if (idle > 16) if (/*MOVES*/) idle = 0;
      if (done_valid && done_ready) begin
        $display("@done %0d %0d %0d", cycles, /*ERROR*/, /*RESULT*/);
        enter(GETTING);
      end
      else if (idle > PATIENCE) begin $display("@stuck %0d", cycles - idle); fail; end
      else if (cycles > limit) begin $display("@endless %0d", cycles); fail; end
    end
    else if (!reset && !failed) begin
      if (phase == GETTING && turn == HOSTS) begin
        compare;
        if (!failed) $display("@same");
        phase = LOADING;
      end
      if (phase == LOADING && !failed) load_call;
      if (!start_ready) idle = idle + 1;
      if (idle > PATIENCE + RESTORING) begin $display("@stuck %0d", cycles); fail; end
      else if (phase == PUTTING && turn == HOSTS && start_ready) begin
        phase = RUNNING;
        idle = 0;
        start_valid <= 1;
      end
    end
    roll;
    done_ready <= go;
  end
endmodule
