(* The PLC's side of flotdose, in IEC 61131-3 Structured Text. See docs/plc.md.

   Call FlotdoseHandshake once a scan, then one FlotdosePump for each reagent.
   Keep your own interlocks downstream of in_use. *)

(* Latches the operator's enable for as long as the service is alive and wants it. *)
FUNCTION_BLOCK FlotdoseHandshake
VAR_INPUT
    scan_s : REAL;          (* the task's interval *)
    heartbeat : DINT;       (* from the service *)
    shed_request : BOOL;    (* from the service *)
    press_on : BOOL;        (* the operator's buttons; the service must not be able to write them *)
    press_off : BOOL;
    timeout_s : REAL := 30.0;
END_VAR
VAR_OUTPUT
    enable : BOOL;          (* to the service *)
    plc_heartbeat : INT;    (* to the service *)
    fallback : BOOL;        (* the service has dropped out and nobody has taken over: alarm on it *)
END_VAR
VAR
    last_heartbeat : DINT;
    silent_s : REAL := 1.0E6;
    was_pressed : BOOL;
END_VAR
    plc_heartbeat := (plc_heartbeat + 1) MOD 30000;

    IF heartbeat <> last_heartbeat THEN
        silent_s := 0.0;
    ELSE
        silent_s := MIN(silent_s + scan_s, timeout_s);
    END_IF;
    last_heartbeat := heartbeat;

    IF press_off THEN
        enable := FALSE;
        fallback := FALSE;
    ELSIF shed_request OR silent_s >= timeout_s THEN
        fallback := fallback OR enable;
        enable := FALSE;
    ELSIF press_on AND NOT was_pressed THEN    (* a stuck button must not enable again *)
        enable := TRUE;
        fallback := FALSE;
    END_IF;
    was_pressed := press_on;
END_FUNCTION_BLOCK


(* Chooses one pump's rate: the service's, the last g/t or the operator's. *)
FUNCTION_BLOCK FlotdosePump
VAR_INPUT
    scan_s : REAL;
    enable : BOOL;          (* from FlotdoseHandshake *)
    fallback : BOOL;        (* from FlotdoseHandshake *)
    setpoint : REAL;        (* from the service *)
    solids_t_h : REAL;      (* by the PLC's own meters; pass 0.0 while the feed is stopped *)
    remote : BOOL;          (* the pump is available, in remote *)
    max_rate : REAL;
    ratio_memory_s : REAL := 120.0;
END_VAR
VAR_IN_OUT
    manual_rate : REAL;     (* the operator's entry; it follows in_use, for a bumpless take-over *)
END_VAR
VAR_OUTPUT
    in_use : REAL;          (* to the pump, and to the service as read-back *)
END_VAR
VAR
    rate_per_t_h : REAL;
    share : REAL;
END_VAR
    IF NOT (solids_t_h > 0.0) THEN
        in_use := 0.0;
        RETURN;
    END_IF;

    IF remote AND fallback THEN
        manual_rate := rate_per_t_h * solids_t_h;
    ELSIF remote AND enable AND setpoint >= 0.0 AND setpoint < 1.0E30 THEN    (* false for NaN *)
        manual_rate := setpoint;
    END_IF;
    manual_rate := LIMIT(0.0, manual_rate, max_rate);
    in_use := manual_rate;

    IF NOT fallback THEN
        IF rate_per_t_h > 0.0 THEN
            share := MIN(scan_s / ratio_memory_s, 1.0);
        ELSE
            share := 1.0;
        END_IF;
        rate_per_t_h := rate_per_t_h + share * (in_use / solids_t_h - rate_per_t_h);
    END_IF;
END_FUNCTION_BLOCK
