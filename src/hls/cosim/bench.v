// Replays the calls in calls.hex, and prints a line that starts with @ for each thing that happens.
module TOP_bench (`ifdef VERILATOR input wire clock `endif);
`ifndef VERILATOR
  reg clock = 0;
  always #1 clock = !clock;
`endif
  localparam RING = 2048;
/*SETTINGS*/
  // All outside objects side by side. A cell is the byte, the byte wanted and which bits matter.
  reg [23:0] cells [0:BYTES+7];
  // Which memory touched each byte, counted from 1; all ones for several. Bit 16 is for a write.
  reg [16:0] marks [0:BYTES+7];
  reg signed [63:0] first [0:MEMORIES], base [0:MEMORIES], beyond [0:MEMORIES];
  reg [63:0] answers [0:MEMORIES*RING], due [0:MEMORIES*RING];
  integer heads [0:MEMORIES], tails [0:MEMORIES];
  reg [63:0] now = 0, cycles, limit, word;
  reg [31:0] random = SEED, length, idle;
  reg [1023:0] number;
  reg running = 0, failed = 0, go;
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

  task touch(input integer memory, input signed [63:0] at, input writes); begin
    if (marks[at][15:0] != 0 && marks[at][15:0] != memory + 1) begin
      if (writes || marks[at][16]) begin $display("@overlap %0d %0d", memory, at); fail; end
      marks[at][15:0] = 16'hffff;
    end else marks[at] = {marks[at][16] || writes, memory[15:0] + 16'd1};
  end endtask

  // The last word of an object may reach past its end.
  task read(input integer memory, input integer size, input signed [31:0] address);
    reg signed [63:0] at;
  begin
    at = base[memory] + address * size;
    if (at + size <= first[memory] || at >= beyond[memory]) begin
      $display("@read %0d %0d", memory, address);
      fail;
    end
    word = 0;
    for (i = 0; i < size; i = i + 1) if (at + i >= first[memory] && at + i < beyond[memory]) begin
      word[8*i +: 8] = cells[at + i][23:16];
      touch(memory, at + i, 0);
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
      if (at + i < first[memory] || at + i >= beyond[memory]) begin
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
        cells[i] = word[23:0];
        marks[i] = 0;
      end
/*ARGUMENTS*/
      {cycles, idle, running} = 1;
      start_valid <= 1;
    end
  end endtask

  task compare; begin
    for (i = 0; i < length && !failed; i = i + 1)
      if (((cells[i][23:16] ^ cells[i][15:8]) & cells[i][7:0]) != 0) begin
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
    if (running && !failed) begin
      if (start_valid && start_ready) start_valid <= 0;
      if (!start_valid) cycles = cycles + 1;
      idle = idle + 1;
      if (idle > 16) if (/*MOVES*/) idle = 0;
      if (done_valid && done_ready) begin
        running = 0;
        compare;
        if (!failed) $display("@done %0d %0d", cycles, /*RESULT*/);
      end
      else if (idle > PATIENCE) begin $display("@stuck %0d", cycles - idle); fail; end
      else if (cycles > limit) begin $display("@endless %0d", cycles); fail; end
    end
    else if (!reset && !failed) load_call;
    roll;
    done_ready <= go;
  end
endmodule
