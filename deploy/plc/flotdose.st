(* The PLC's side of flotdose, in IEC 61131-3 Structured Text. See docs/plc.md.

   Call FlotdoseHandshake and FlotdoseFeed once a scan, then one FlotdosePump for each reagent.
   Keep your own interlocks downstream of in_use. *)

(* Latches the operator's enable for as long as the service is alive and wants it. *)
FUNCTION_BLOCK FlotdoseHandshake
VAR_INPUT
    scan_s : REAL;          (* the task's interval; without it, enable is refused *)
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
    silent_s : REAL;
    beats : INT;
    was_pressed : BOOL := TRUE;    (* a button that is down when the PLC starts is no press *)
END_VAR
VAR RETAIN
    automatic : BOOL;       (* nobody doses by hand, so a restart of the PLC leads to the fallback *)
END_VAR
    plc_heartbeat := (plc_heartbeat + 1) MOD 30000;

    (* One change may be an old value that a restart or a gateway has brought back, so it takes two. *)
    IF heartbeat <> last_heartbeat THEN
        silent_s := 0.0;
        beats := MIN(beats + 1, 2);
    ELSE
        silent_s := MIN(silent_s + scan_s, timeout_s);
    END_IF;
    IF silent_s >= timeout_s OR NOT (scan_s > 0.0) THEN    (* a watchdog that cannot count has run out *)
        beats := 0;
    END_IF;
    last_heartbeat := heartbeat;

    IF press_off THEN
        enable := FALSE;
        automatic := FALSE;
    ELSIF shed_request OR beats < 2 THEN
        enable := FALSE;
    ELSIF press_on AND NOT was_pressed THEN    (* a stuck button must not enable again *)
        enable := TRUE;
        automatic := TRUE;
    END_IF;
    fallback := automatic AND NOT enable;
    was_pressed := press_on;
END_FUNCTION_BLOCK


(* Works out the dry solids to dose for, and whether the feed is steady enough to learn from. *)
FUNCTION_BLOCK FlotdoseFeed
VAR_INPUT
    scan_s : REAL;
    flow_m3_h : REAL;
    flow_good : BOOL := TRUE;
    concentration_g_l : REAL;
    concentration_good : BOOL := TRUE;
    stop_below_m3_h : REAL := 30.0;     (* as feed.stop_below in the config *)
    water_below_g_l : REAL := 10.0;     (* as feed.water_below in the config *)
    feed_pump_runs : BOOL := TRUE;      (* optional: it shows a stop that a faulty flow meter hides *)
END_VAR
VAR_OUTPUT
    solids_t_h : REAL;      (* zero at a stop and on clear water *)
    steady : BOOL;
    flow_fault : BOOL;      (* the meter is not good, or reads no finite number: alarm on these *)
    concentration_fault : BOOL;
END_VAR
VAR
    concentration : REAL;
    level_t_h : REAL;
    calm_s : REAL;
    step_s : REAL;
    starting : BOOL := TRUE;
    near_usual : BOOL;
END_VAR
VAR RETAIN
    flow : REAL;
    usual_flow : REAL;
    usual_concentration : REAL;
END_VAR
    flow_fault := NOT (flow_good AND ABS(flow_m3_h) < 1.0E6);    (* true for NaN *)
    concentration_fault := NOT (concentration_good AND ABS(concentration_g_l) < 1.0E6);

    (* A faulty flow meter stands at its last good value, but at no more than the usual. *)
    IF NOT flow_fault THEN
        flow := flow_m3_h;
    ELSIF NOT feed_pump_runs THEN    (* the feed will be back when its pump is *)
        flow := usual_flow;
    ELSIF usual_flow > 0.0 THEN
        flow := MIN(flow, usual_flow);
    END_IF;

    (* The meter in a stopped pipe reads anything, and without a flow meter the pipe may have stopped. *)
    IF flow < stop_below_m3_h OR NOT feed_pump_runs THEN
        concentration := usual_concentration;
    ELSIF concentration_fault THEN
        IF usual_concentration > 0.0 THEN
            concentration := usual_concentration;
        END_IF;
    ELSIF flow_fault AND usual_concentration > 0.0 THEN
        concentration := MIN(concentration_g_l, usual_concentration);
    ELSE
        concentration := concentration_g_l;
    END_IF;
    IF flow < stop_below_m3_h OR concentration < water_below_g_l OR NOT feed_pump_runs THEN
        solids_t_h := 0.0;
        calm_s := 0.0;
        steady := FALSE;
        starting := TRUE;
        RETURN;
    END_IF;

    (* Steady is 5 min within a quarter of one level, or 30 min if that is far from the usual. *)
    solids_t_h := flow * concentration / 1000.0;
    IF ABS(solids_t_h - level_t_h) > 0.25 * level_t_h THEN
        level_t_h := solids_t_h;
        calm_s := 0.0;
    ELSE
        calm_s := MIN(calm_s + scan_s, 1800.0);
    END_IF;
    near_usual := solids_t_h >= 0.55 * usual_flow * usual_concentration / 1000.0;
    near_usual := near_usual AND (concentration <= 1.5 * usual_concentration OR NOT (usual_flow > 0.0));
    steady := calm_s >= 1800.0 OR (calm_s >= 300.0 AND near_usual);
    steady := steady AND NOT flow_fault AND NOT concentration_fault;
    starting := starting AND NOT steady;

    (* Slow means move once a second, because a REAL would round a fast scan's step away. *)
    step_s := step_s + scan_s;
    IF step_s >= 1.0 THEN
        level_t_h := level_t_h + MIN(step_s / 1800.0, 1.0) * (solids_t_h - level_t_h);
        IF steady AND usual_flow > 0.0 THEN
            usual_flow := usual_flow + MIN(step_s / 7200.0, 1.0) * (flow - usual_flow);
            usual_concentration := usual_concentration + MIN(step_s / 7200.0, 1.0) * (concentration - usual_concentration);
        ELSIF steady THEN
            usual_flow := flow;
            usual_concentration := concentration;
        END_IF;
        step_s := 0.0;
    END_IF;

    (* After a stop, air makes the flow meter spike and settled slurry fools the density meter. *)
    IF starting AND usual_flow > 0.0 AND flow > 1.5 * usual_flow THEN
        solids_t_h := solids_t_h * usual_flow / flow;
    END_IF;
    IF starting AND usual_flow > 0.0 AND concentration > 1.5 * usual_concentration THEN
        solids_t_h := solids_t_h * usual_concentration / concentration;
    END_IF;
END_FUNCTION_BLOCK


(* Chooses one pump's rate: the service's, the steady g/t or the operator's. *)
FUNCTION_BLOCK FlotdosePump
VAR_INPUT
    scan_s : REAL;
    enable : BOOL;          (* from FlotdoseHandshake *)
    fallback : BOOL;
    solids_t_h : REAL;      (* from FlotdoseFeed *)
    steady : BOOL;
    setpoint : REAL;        (* from the service *)
    remote : BOOL;          (* the pump is available, in remote *)
    max_rate : REAL;
    min_gpt : REAL;         (* the fallback's band, as in the config *)
    max_gpt : REAL;
    grams_per_hour : REAL := 49.8;    (* of one unit of rate: 1 mL/min at 0.83 g/mL *)
    ratio_memory_s : REAL := 300.0;
END_VAR
VAR_IN_OUT
    manual_rate : REAL;     (* the operator's entry; it follows in_use, for a bumpless take-over *)
END_VAR
VAR_OUTPUT
    in_use : REAL;          (* to the pump, and to the service as read-back *)
END_VAR
VAR_OUTPUT RETAIN
    steady_gpt : REAL;      (* what the fallback doses; while it is zero, the last rate stays *)
END_VAR
VAR
    gpt : REAL;
    step_s : REAL;
    shown : REAL := -1.0;   (* manual_rate as the last scan left it *)
    forced : BOOL;          (* the operator has entered a rate although the meters show no coal *)
END_VAR
VAR RETAIN
    steady_t_h : REAL;
    by_hand : BOOL := TRUE; (* manual_rate is the operator's own *)
END_VAR
    IF NOT (manual_rate >= 0.0) THEN    (* true for NaN *)
        manual_rate := 0.0;
    END_IF;
    IF enable OR fallback THEN
        forced := FALSE;
        by_hand := NOT remote;
    ELSIF shown >= 0.0 AND manual_rate <> shown THEN
        forced := forced OR NOT (solids_t_h > 0.0);
        by_hand := TRUE;
    ELSIF steady OR (solids_t_h > 0.0 AND NOT (manual_rate > 0.0)) THEN    (* it was left so on purpose *)
        by_hand := TRUE;
    END_IF;
    forced := forced AND NOT steady;

    IF NOT (solids_t_h > 0.0) THEN
        (* Whoever takes over now restarts at the steady rate, and not at the run-down's last. *)
        IF steady_gpt > 0.0 AND NOT by_hand THEN
            manual_rate := steady_gpt * steady_t_h / grams_per_hour;
        END_IF;
    ELSIF remote AND fallback AND steady_gpt > 0.0 THEN
        manual_rate := steady_gpt * solids_t_h / grams_per_hour;
    ELSIF remote AND enable AND setpoint >= 0.0 AND setpoint < 1.0E30 THEN    (* false for NaN *)
        manual_rate := setpoint;
    END_IF;
    manual_rate := LIMIT(0.0, manual_rate, max_rate);
    shown := manual_rate;
    IF solids_t_h > 0.0 OR forced THEN
        in_use := manual_rate;
    ELSE
        in_use := 0.0;
    END_IF;

    (* It learns at most a tenth in ratio_memory_s, so that priming hardly moves it. *)
    step_s := step_s + scan_s;
    IF step_s >= 1.0 THEN
        IF steady AND NOT fallback AND in_use > 0.005 * max_rate AND in_use < max_rate THEN
            gpt := LIMIT(min_gpt, in_use * grams_per_hour / solids_t_h, max_gpt);
            IF steady_gpt > 0.0 THEN
                gpt := LIMIT(0.9 * steady_gpt, gpt, 1.1 * steady_gpt);
                steady_gpt := steady_gpt + MIN(step_s / ratio_memory_s, 1.0) * (gpt - steady_gpt);
            ELSE
                steady_gpt := gpt;
            END_IF;
        END_IF;
        IF steady AND steady_t_h > 0.0 THEN
            steady_t_h := steady_t_h + MIN(step_s / 1800.0, 1.0) * (solids_t_h - steady_t_h);
        ELSIF steady THEN
            steady_t_h := solids_t_h;
        END_IF;
        step_s := 0.0;
    END_IF;
END_FUNCTION_BLOCK


(* Passes a typed assay to the service only when it is submitted, so never half of one. *)
FUNCTION_BLOCK FlotdoseAssay
VAR_INPUT
    typed_value : REAL;     (* the HMI's entry fields *)
    typed_sampled : DINT;   (* seconds since 1970, UTC *)
    submit : BOOL;          (* the HMI's button *)
END_VAR
VAR_OUTPUT RETAIN
    result : REAL;          (* to the service: clean_ash, clean_ash_sampled and clean_ash_counter *)
    sampled : DINT;
    counter : INT;
END_VAR
VAR
    was_pressed : BOOL := TRUE;
END_VAR
    IF submit AND NOT was_pressed THEN
        result := typed_value;
        sampled := typed_sampled;
        counter := (counter + 1) MOD 30000;
    END_IF;
    was_pressed := submit;
END_FUNCTION_BLOCK
