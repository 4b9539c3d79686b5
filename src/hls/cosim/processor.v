    // A step sets a register, waits for the interrupt, or gets a register; the last gets the error.
    {s_axi_control_bready, s_axi_control_rready, s_axi_control_wstrb} <= -1;
    if (reset || s_axi_control_awready) s_axi_control_awvalid <= 0;
    if (reset || s_axi_control_wready) s_axi_control_wvalid <= 0;
    if (reset || s_axi_control_arready) s_axi_control_arvalid <= 0;
    if (is_live) begin
      if (s_axi_control_rvalid) case (step - SETS - 1)
/*VALUES*/
        default: {done_valid, error} <= {1'b1, s_axi_control_rdata};
      endcase
/*RESULTS*/
      if (start_valid && start_ready || s_axi_control_bvalid || s_axi_control_rvalid || step == SETS && irq) begin
        step = step + 1;
        if (step < SETS) {s_axi_control_awvalid, s_axi_control_wvalid} <= 2'b11;
        if (step > SETS && step <= SETS + GETS + 1) s_axi_control_arvalid <= 1;
      end
      case (step)
/*SETS*/
      endcase
      case (step - SETS - 1)
/*ADDRESSES*/
        default: s_axi_control_araddr <= 12;
      endcase
      if (done_valid && done_ready) begin done_valid <= 0; step = -1; end
      start_ready <= step < 0 && idle;
    end
