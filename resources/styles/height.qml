<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" band="1" opacity="1" alphaBand="-1" classificationMin="0" classificationMax="30">
      <minMaxOrigin><limits>None</limits></minMaxOrigin>
      <rastershader>
        <colorrampshader colorRampType="DISCRETE" classificationMode="2" minimumValue="0" maximumValue="30" clip="0">
          <item value="1" color="#ffffff" alpha="0" label="No canopy"/>
          <item value="5" color="#f7fcb9" alpha="255" label="Up to 5 m"/>
          <item value="10" color="#addd8e" alpha="255" label="5–10 m"/>
          <item value="15" color="#5bb86a" alpha="255" label="10–15 m"/>
          <item value="20" color="#238b60" alpha="255" label="15–20 m"/>
          <item value="30" color="#0b5d63" alpha="255" label="20–30 m"/>
          <item value="inf" color="#12305c" alpha="255" label="Over 30 m"/>
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
</qgis>
